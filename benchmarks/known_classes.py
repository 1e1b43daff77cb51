"""Tables with known classes, each as (name, rows, answers). Class 0 is noise.

The rules of "auto" were shaped on `shapes` and `real`, and revised once after a check on the other
two collections. `other_shapes` has since been drawn afresh.
"""

import numpy as np
from harness import SHARED, run_vegan

# R's bundled sets: the measurements and the classes.
IN_R = {
    "crabs": ("crabs[4:8]", "paste(crabs$sp, crabs$sex)"),
    "biopsy": ("biopsy[2:10]", "biopsy$class"),
    "Pima": ("Pima.te[1:7]", "Pima.te$type"),
    "cats": ("cats[2:3]", "cats$Sex"),
    "Cars93": ("Cars93[c(5, 7, 8, 12:14, 17, 19:21, 25)]", "Cars93$Type"),
    "painters": ("painters[1:4]", "painters$School"),
    "Cushings": ("log(Cushings[1:21, 1:2])", "Cushings$Type[1:21]"),
    "penguins": ("penguins[3:6]", "penguins$species"),
}


def z_scores(values):
    values = values[:, values.std(axis=0) > 0]
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _files(folder):
    for path in sorted((SHARED / "groups" / folder).glob("*.csv")):
        cells = np.loadtxt(path, dtype=str, delimiter=",", quotechar='"')
        is_answer = np.char.startswith(cells[0], "class")
        yield path.stem, cells[1:, ~is_answer].astype(float), cells[1:, is_answer].T


def shapes():
    for name, values, answers in _files("shapes"):
        yield name, values, answers.astype(int)


def real():
    for name, values, (answer,) in _files("real"):
        yield name, z_scores(values), [np.unique(answer, return_inverse=True)[1] + 1]


def other_real():
    from sklearn.datasets import load_digits

    digits = load_digits()
    for name, kept in {
        "digits": range(10),
        "digits 0 to 4": range(5),
        "digits 5 to 9": range(5, 10),
    }.items():
        rows = np.isin(digits.target, kept)
        yield name, z_scores(digits.data[rows]), [digits.target[rows] + 1]
    for name, (values, classes) in IN_R.items():
        table = f"na.omit(cbind(data.matrix({values}), as.integer(factor({classes}))))"
        if (cells := run_vegan(f"library(MASS); x <- {table}; result <- c(nrow(x), x)")) is None:
            return
        *columns, answer = cells[1:].reshape(-1, int(cells[0]))
        yield name, z_scores(np.transpose(columns)), [answer.astype(int)]


def other_shapes(seed=1):
    from sklearn.datasets import make_blobs, make_circles, make_moons

    random = np.random.default_rng(seed)

    def normal(n, centre, spread):
        return random.normal(centre, spread, (n, len(centre)))

    def arc(n, radius, turn, noise, start=0.0):
        along = np.sqrt(random.uniform(0.05, 1, n)) if radius is None else random.random(n)
        angles = start + turn * along
        points = np.column_stack([np.cos(angles), np.sin(angles)])
        return points * np.reshape(radius or 6 * along, (-1, 1)) + normal(n, [0, 0], noise)

    blobs, answer = make_blobs(900, centers=[[0, 0], [5, 3], [2, 7]], random_state=seed)
    for name, (values, classes) in {
        "moons": make_moons(600, noise=0.07, random_state=seed),
        "noisy moons": make_moons(1000, noise=0.13, random_state=seed),
        "circles": make_circles(800, noise=0.06, factor=0.5, random_state=seed),
        "sheared blobs": (blobs @ [[0.6, -0.6], [-0.4, 0.8]], answer),
        "twenty blobs": make_blobs(2000, 3, centers=20, cluster_std=0.8, random_state=seed),
        "six blobs": make_blobs(300, centers=6, cluster_std=0.7, random_state=seed + 1),
    }.items():
        yield name, values, [classes + 1]
    for name, parts in {
        "spirals": [arc(400, None, 7, 0.12, start) for start in (0, 2.1, 4.2)],
        "target": [normal(200, [0, 0], 0.4), arc(400, 3, 6.3, 0.2), arc(600, 5, 6.3, 0.2)],
        "face": [normal(60, [-1, 1], 0.2), normal(60, [1, 1], 0.2), arc(300, 2, 2.6, 0.1, 3.4)],
        "spreads": [normal(300, [x, 0], s) for x, s in ((0, 0.3), (4, 1), (13, 2.5))],
        "sizes": [normal(n, [x, x % 3], 1) for n, x in ((1000, 0), (100, 7), (20, 14))],
        "bars": [normal(250, [0, y], [4, 0.25]) for y in (0, 2, 4, 6)],
        "tails": [random.standard_t(3, (200, 2)) + at for at in ([0, 0], [8, 0], [4, 7])],
        "boxes": [
            random.random((300, 2)) * s + at
            for s, at in (([4, 1], 0), (1, [0, 1.3]), (2, [1.4, 1.3]))
        ],
    }.items():
        classes = np.repeat(np.arange(len(parts)) + 1, [len(part) for part in parts])
        values = np.vstack(parts)
        yield name, values, [classes]
        if name in ("target", "bars"):
            noise = random.uniform(values.min(axis=0), values.max(axis=0), (len(values) // 12, 2))
            yield f"{name} in noise", np.vstack([values, noise]), [np.pad(classes, (0, len(noise)))]


COLLECTIONS = {
    "shapes": shapes,
    "real": real,
    "other shapes": other_shapes,
    "other real": other_real,
}
