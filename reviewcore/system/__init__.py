"""What the other packages need of the machine: compiling, files, SQLite and the guard on its ports."""
