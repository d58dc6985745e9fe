"""What a run would need, from compiling its step for devices that need not be at hand."""
