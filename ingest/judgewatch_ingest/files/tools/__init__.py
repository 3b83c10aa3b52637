"""Turns the label exports of other tools into rows of a plain label file."""
