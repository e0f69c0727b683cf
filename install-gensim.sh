#!/bin/sh
# Usage: ./install-gensim.sh [PYTHON]
# gensim 4.4.0 has no wheel for Python 3.14, and the C files in its source are too old to compile.
# This has Cython write them afresh. It needs a C and a C++ compiler.
set -eu
python=${1:-python3}
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

"$python" -m pip download --quiet --no-deps --no-binary gensim --dest "$folder" gensim==4.4.0
tar -xzf "$folder/gensim-4.4.0.tar.gz" -C "$folder" --exclude '*.c' --exclude '*.cpp'
# The archive lacks the source of gensim's Levenshtein search, which crosssit does not use.
cat >"$folder/gensim-4.4.0/gensim/similarities/fastss.pyx" <<'END'
def editdist(*arguments, **options):
    raise NotImplementedError("This build of gensim has no Levenshtein search")

FastSS = editdist
END
"$python" -m pip install --quiet "$folder/gensim-4.4.0"
