"""The quality of the recordings, and the gate through which every command takes a study."""
