"""What adapters read: one span, span event or log record, with its attributes."""
