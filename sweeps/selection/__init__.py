"""What follows the search: rechecking the leaders, fresh seeds, and the test rows."""
