"""What people see. Each result becomes blocks, which one renderer a medium draws."""
