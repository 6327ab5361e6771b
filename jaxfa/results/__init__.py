"""What results share: labels, printing, export, and measures of loadings and of fit."""
