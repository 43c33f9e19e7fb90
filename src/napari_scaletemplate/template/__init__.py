"""Nodes, edges, figures and outlines; editing, storing and building them."""
