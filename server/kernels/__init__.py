"""How inner loops are compiled, vectorised and spread over the cores."""
