"""Files and frames in; checked arrays and labels out."""
