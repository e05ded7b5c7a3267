"""`Film` to `Anatomy`: the guard, placement, outlines, visible borders and the CTR."""
