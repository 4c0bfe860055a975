"""From a study or a user's file to the table that is tuned on, tested or scored."""
