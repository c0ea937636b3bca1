"""What a traced function reads from outside its arguments, and the guards on that."""
