def without_collapse(d, pairs, order, request, found, refit):
    return found, []
