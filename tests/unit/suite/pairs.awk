# Reads the names of collective cases, and prints each pair of values that no case has together.
# `edges` lists the boundaries in bytes.
BEGIN {
    FS = "."
    split(edges, edge, ", ")
    axes = split("op reduction type place ranks root data length route", axis, " ")
    RANKS = 5; ROOT = 6; DATA = 7; LENGTH = 8; ROUTE = 9
}

function note(    i, j) {
    for (i = 1; i <= axes; i++)
        if (v[i] != "") {
            values[i, v[i]]
            for (j = 1; j < i; j++)
                seen[i, v[i], j, v[j]]
        }
}

{
    delete v
    for (at = 2; at <= RANKS + 1; at++)
        v[at - 1] = $at
    last = substr(v[RANKS], 2) - 1
    if ($at ~ /^root/) {
        root = substr($(at++), 5) + 0
        v[ROOT] = root == 0 ? "first" : root == last ? "last" : root == int(last / 2) ? "middle" : ""
    }
    n = $(at++)
    at += $at ~ /uneven|remainder/
    v[DATA] = $at
    if ($(at + 2) !~ /chunk|unchecked/)
        v[ROUTE] = $(at + 2)
    if (n ~ /^[01]$/)
        v[LENGTH] = n
    note()

    size = $4 == "bool" ? 1 : substr($4, match($4, /[0-9]/)) / 8
    for (e in edge)
        if (n !~ /x/ && (n - edge[e] / size) ^ 2 == 1) {
            v[LENGTH] = edge[e] (n + 0 < edge[e] / size ? "-" : "+")
            note()
        }
}

function impossible(x, y) {
    return x[1] == ROOT && (y[1] == 1 && y[2] !~ /^(reduce|broadcast|gather|scatter)$/ ||
                            y[2] == "r1" && x[2] != "first" || y[2] == "r2" && x[2] == "middle")
}

END {
    for (a in values)
        for (b in values) {
            split(a, x, SUBSEP)
            split(b, y, SUBSEP)
            if (x[1] < ROOT || y[1] >= x[1] || impossible(x, y))
                continue
            if ((a, b) in seen)
                covered++
            else
                print axis[x[1]], x[2], axis[y[1]], y[2]
        }
    print (covered > 1500 ? "done" : covered)
}
