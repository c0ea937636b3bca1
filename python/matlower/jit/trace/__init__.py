"""The objects that stand for arrays and numbers while a function is traced."""
