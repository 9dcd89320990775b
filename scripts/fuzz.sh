#!/bin/sh
# make fuzz: runs each libFuzzer target in test/fuzz/ under ASan and UBSan, for FUZZ_SECONDS each.
#
# A target names what it is built with on a line " * Sources: src/a.c src/b.c". Beside NAME.c, a
# NAME.dict gives it words and a NAME.seeds first inputs, one a line. ONLY picks targets by a glob.
set -eu

cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM

fuzz() {
	stem=${1%.c}
	name=${stem##*/}
	mkdir "$work/$name.corpus"
	# shellcheck disable=SC2046 # one word for each source
	clang -g -O1 -Isrc -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
		-o "$work/$name" "$1" $(sed -n 's/^ \* Sources: //p' "$1")

	set -- -max_total_time="${FUZZ_SECONDS:-60}" -max_len=4200 -timeout=60 -artifact_prefix="$work/"
	if [ -f "$stem.dict" ]; then
		set -- "$@" -dict="$stem.dict"
	fi
	if [ -f "$stem.seeds" ]; then
		split --lines=1 "$stem.seeds" "$work/$name.corpus/seed-"
	fi

	if "$work/$name" "$@" "$work/$name.corpus" 2>"$work/log"; then
		echo "$name: $(tail -n 1 "$work/log")"
	else
		tail -n 60 "$work/log"
		for input in "$work"/*-*; do
			echo "$name failed on this input, in base64: $(base64 --wrap=0 "$input")"
		done
		exit 1
	fi
}

# shellcheck disable=SC2231 # ONLY is a glob
for target in test/fuzz/${ONLY:-*}.c; do
	fuzz "$target"
done
