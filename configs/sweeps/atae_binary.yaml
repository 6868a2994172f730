# Sweep: the same table without the neutral class.
base: atae_table
data: {polarities: binary}
