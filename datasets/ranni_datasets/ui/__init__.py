"""What people see: the console, pages and charts."""
