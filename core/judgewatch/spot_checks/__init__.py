"""Drawing items for review, and reviewing them."""
