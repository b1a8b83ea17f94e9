"""Values: pixel formats, planes, orientation, colour, and a stream's description."""
