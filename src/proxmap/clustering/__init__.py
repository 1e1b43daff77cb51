"""Groups: the dendrite and the ball method."""
