"""What all pages share. A page itself, with its template, lies in the folder of the command that makes it."""
