"""What training and prediction share: the target, the inputs, their names, and the code encoders."""
