"""Random kernels whose loops are written plainly, for the planner to pipeline and reorder."""

import random

from sync_kernels import TILE, Kernel

TILE_BYTES = 1024


class Generator:
    def __init__(self, seed, addresses):
        self.dice, self.k = random.Random(seed), Kernel()
        self.addresses = iter(range(0, 180 * TILE_BYTES, TILE_BYTES)) if addresses else None
        self.left = self.dice.randint(4, 12)
        self.kept = [self.k.load(self.tile(), 8 * row) for row in range(2)]
        self.spare = [self.tile() for _ in range(2)]
        self.rare = self.tile()

    def tile(self):
        return self.k.tile(next(self.addresses) if self.addresses else None)

    def row(self, counters):
        row = self.k.index(8 * self.dice.randrange(40))
        for counter in counters:
            row = self.k.index((counter, "*", self.dice.choice([0, 8, 8, 16]), "+", row))
        return row

    def chain(self, counters):
        """Loads come first, so that a small capacity needs another order."""
        k, dice = self.k, self.dice
        tiles = [self.tile() for _ in range(dice.randint(1, 4))]
        if dice.random() < 0.3:
            tiles[0] = dice.choice(self.spare)
        for tile in tiles:
            k.load(tile, self.row(counters), name=dice.choice(["source"] * 7 + ["output"]))
        total = tiles[0]
        for other in tiles[1:] or tiles:
            total = k.add(total, other, total if dice.random() < 0.5 else self.tile())
        kind = dice.random()
        if kind < 0.15:
            value = k.define(f"pto.tgetval ins({total}, {k.index(3)} : {TILE}, index) outs : f32")
            kept = dice.choice(self.kept)
            k.lines.append(f"pto.tadds ins({kept}, {value} : {TILE}, f32) outs({kept} : {TILE})")
        elif kind < 0.45:
            kept = dice.choice(self.kept)
            k.add(kept, total, kept)
        else:
            k.store(total, self.row(counters), 32 * dice.randrange(4))

    def loop(self, counters):
        k, dice = self.k, self.dice
        start = dice.choice([0, 0, 0, 1, "%pattern"])
        end = dice.choice(["%trips", "%trips", dice.randrange(10), *counters])
        with k.loop(end, start, dice.choice([1, 1, 2, ("%pattern", "+", 1)])) as counter:
            if dice.random() < 0.3:
                self.restart(counter, start, counters)
            self.block([*counters, counter])

    def restart(self, counter, start, counters):
        """Starts a sum in a loop's first trip, and adds to it in the others."""
        k, kept = self.k, self.dice.choice(self.kept)
        test = k.define(f"arith.cmpi eq, {counter}, {k.index(start)} : index")
        k.lines.append(f"scf.if {test} {{")
        k.load(kept, self.row(counters))
        k.lines.append("} else {")
        k.add(kept, k.load(self.tile(), self.row([counter])), kept)
        k.lines.append("}")

    def under_one_condition(self, counters):
        k, tile = self.k, self.rare
        test = (self.dice.choice([*counters, "%pattern"]), "%", 2)
        with k.branch(test):
            k.load(tile, self.row(counters))
        self.chain(counters)
        is_always_written = self.dice.random() < 0.5
        with k.branch(test) as otherwise:
            k.store(tile, self.row(counters))
            otherwise()
            self.chain(counters)
            if is_always_written:
                k.load(tile, self.row(counters))
        if is_always_written:
            k.store(tile, self.row(counters), 32)

    def block(self, counters):
        for _ in range(self.dice.randint(1, 2)):
            self.left -= 1
            kind = self.dice.random() if self.left > 0 else 1
            if kind < 0.3 and len(counters) < 3:
                self.loop(counters)
            elif kind < 0.45:
                with self.k.branch((self.dice.choice(counters), "+", "%pattern", "%", 3)):
                    self.block(counters)
            elif kind < 0.55:
                self.under_one_condition(counters)
            else:
                self.chain(counters)


def random_loops(seed, addresses=False):
    """A kernel as `sync_kernels` makes them. It reads no undefined element."""
    generator = Generator(seed, addresses)
    for _ in range(generator.dice.randint(1, 2)):
        generator.loop([])
    for number, kept in enumerate(generator.kept):
        generator.k.store(kept, 4000 + 8 * number)
    return generator.k.text()
