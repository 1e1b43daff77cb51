"""Tables with known classes, each as (name, rows, answers). Class 0 is noise.

The rules of "auto" were shaped on `shapes` and `real`, and revised after checks on the two "other"
collections and on the shapes of R's package mlbench. Its real tables have shaped nothing: keep it
so, or replace them.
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
# Every table of mlbench with classes that is not among the above, the large ones thinned.
MLBENCH_TABLES = {
    "Vehicle": ("Vehicle[1:18]", "Vehicle$Class"),
    "Sonar": ("Sonar[1:60]", "Sonar$Class"),
    "Vowel": ("Vowel[2:10]", "Vowel$Class"),
    "Zoo": ("Zoo[1:16]", "Zoo$type"),
    "Soybean": ("Soybean[-1]", "Soybean$Class"),
    "HouseVotes84": ("HouseVotes84[-1]", "HouseVotes84$Class"),
    "Satellite": ("(s <- Satellite[seq(1, 6435, 4), ])[1:36]", "s$classes"),
    "LetterRecognition": ("(s <- LetterRecognition[1:1500, ])[-1]", "s$lettr"),
    "Shuttle": ("(s <- Shuttle[1:1500, ])[1:9]", "s$Class"),
    "DNA": ("(s <- DNA[1:1000, ])[1:180]", "s$Class"),
}
MLBENCH_SHAPES = (
    *("cassini(1000)", "smiley(500)", "shapes(500)", "spirals(600, 1.5, 0.05)", "cuboids(700)"),
    *("hypercube(800)", "simplex(800)", "2dnormals(600, 5)"),
)


def z_scores(values):
    values = values[:, values.std(axis=0) > 0]
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _files(folder):
    for path in sorted((SHARED / "groups" / folder).glob("*.csv")):
        cells = np.loadtxt(path, dtype=str, delimiter=",", quotechar='"')
        is_answer = np.char.startswith(cells[0], "class")
        yield path.stem, cells[1:, ~is_answer].astype(float), cells[1:, is_answer].T


def _from_r(package, sets, opening="NULL"):
    """Yield the complete rows of some sets and their classes; nothing without R or the package."""
    tables = (
        f"na.omit(cbind(data.matrix({values}), as.integer(factor({classes}))))"
        for values, classes in sets.values()
    )
    joined = f"unlist(lapply(list({', '.join(tables)}), function(x) c(dim(x), x)))"
    cells = run_vegan(f"result <- if (require({package})) {{ {opening}; {joined} }}")
    for name in sets if cells is not None and len(cells) else ():
        rows, width = cells[:2].astype(int)
        *columns, answer = cells[2 : 2 + rows * width].reshape(width, rows)
        cells = cells[2 + rows * width :]
        yield name, np.transpose(columns), [answer.astype(int)]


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
    for name, values, answers in _from_r("MASS", IN_R):
        yield name, z_scores(values), answers


def mlbench_real():
    opening = f"data({', '.join(MLBENCH_TABLES)})"
    for name, values, answers in _from_r("mlbench", MLBENCH_TABLES, opening):
        yield name, z_scores(values), answers


def mlbench_shapes():
    sets = {call: (f"(s <- mlbench.{call})$x", "s$classes") for call in MLBENCH_SHAPES}
    return _from_r("mlbench", sets, "set.seed(1)")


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
    "mlbench shapes": mlbench_shapes,
    "mlbench real": mlbench_real,
}
