#!/bin/sh
# Prints a Markdown table of cities, the warmest first.
# Usage: format_report.sh CITY CELSIUS CONDITIONS [CITY CELSIUS CONDITIONS ...]     CELSIUS is - where there is none
set -eu
export LC_ALL=C

if [ $# -eq 0 ] || [ $(($# % 3)) -ne 0 ]; then
  echo "Give three values for each city: CITY CELSIUS CONDITIONS. Got $#." >&2
  exit 2
fi

# A cell stays one cell, whatever it holds.
cell() { printf '%s' "$1" | tr '\n\r\t' '   ' | sed 's/[\\|<]/\\&/g'; }

rows=""
while [ $# -gt 0 ]; do
  if ! cell "$2" | grep -Eqx -e '-|-?[0-9]+(\.[0-9]+)?'; then
    printf 'The temperature for %s must be a number or -, not "%s".\n' "$1" "$2" >&2
    exit 2
  fi
  if [ "$2" = - ]; then order=-999; else order=$2; fi
  rows="$rows$order | $(cell "$1") | $2 | $(cell "$3") |
"
  shift 3
done

printf '| City | °C | Conditions |\n|---|--:|---|\n'
printf '%s' "$rows" | sort -rn | cut -d ' ' -f 2-
