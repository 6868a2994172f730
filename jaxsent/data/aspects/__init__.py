"""Reviews with opinions on aspects: their files, splits and passages."""
