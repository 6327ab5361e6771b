"""What follows from any measurement model: keys, score weights and omega."""
