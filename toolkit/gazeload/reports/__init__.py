"""Every page, figure and methods text, made from the results of `analysis`."""
