"""Plotly figures of block rates and volumes."""
