"""The kinds of neighbour that residuals can resemble."""
