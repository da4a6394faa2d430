"""What can be measured of a model, in torch: ξ, and the walks and sums that give log Z."""
