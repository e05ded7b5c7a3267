"""How each served network is trained."""
