"""One reader a format. Each gives chunks of raw cells and knows no field."""
