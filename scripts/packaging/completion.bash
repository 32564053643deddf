#!/usr/bin/env bash
# Completion for sigwalk. The words come from the program's own help.

_sigwalk() {
	local program=$1 word=$2 previous=$3 command=${COMP_WORDS[1]} words=

	if [ "$COMP_CWORD" = 1 ] || [ "$command" = help ]; then
		words="help $("$program" help | sed -n 's/^  \([a-z]*\)  .*/\1/p')"
	elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
		[ "$previous" != -- ] || words=$(compgen -c -- "$word")
	elif [[ $previous == -p || $previous == --pid ]]; then
		words=$("$program" list | awk 'NR > 1 { print $1 }')
	elif [[ $previous == -e || $previous == --event ]]; then
		words="cpu wall alloc lock malloc page-faults context-switches cycles instructions cache-misses branch-misses"
	elif [[ $word == -* ]]; then
		words=$("$program" help "$command" 2>/dev/null | sed -n 's/^ \+\(-., \)\?\(--[a-z-]*\).*/\2/p')
	else
		# An option's value, where the help lists them as one|two.
		words=$("$program" help "$command" 2>/dev/null |
			awk -v option="$previous" '$1 == option && $2 ~ /\|/ { gsub(/\|/, " ", $2); print $2 }')
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _sigwalk sigwalk
