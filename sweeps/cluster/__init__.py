"""What a sweep may use of a machine or a cluster."""
