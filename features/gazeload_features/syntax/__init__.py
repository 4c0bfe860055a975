"""What the text of the code tells: its fragments, the lines to ignore, and facts about each line."""
