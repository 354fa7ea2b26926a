"""Running the fleet on one machine."""
