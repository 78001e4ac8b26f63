"""What runs show: two compared, one verdict explained, and the judges' scores as a table."""
