"""The equations of the RBM and of the Bhattacharyya term, in torch."""
