# Bash completion for kvatlas. Commands, options and names come from the program itself.
# shellcheck shell=bash

_kvatlas_names() {
    "$1" "$2" 2>/dev/null | cut -d' ' -f1
}

_kvatlas() {
    local program=$1 word=$2 previous=$3 choices
    # Bash ends a word at a colon, so sample:NAME arrives in pieces.
    if [[ ${COMP_LINE:0:COMP_POINT} =~ \ sample:[^\ ]*$ ]]; then
        choices=$(_kvatlas_names "$program" samples | cut -d: -f2)
    elif ((COMP_CWORD == 1)); then
        choices=$("$program" --help | sed -nE 's/^  kvatlas ([a-z]+( \| [a-z-]+)*).*/\1/p' | tr -d '|')
    else
        case $previous in
        --engine) choices=$(_kvatlas_names "$program" engines) ;;
        --accelerator) choices=$(_kvatlas_names "$program" accelerators) ;;
        --allocate) choices="host cuda" ;;
        --format) choices="text json md csv svg html png pdf" ;;
        --fail-on) choices="error warning" ;;
        --fence) choices="none first-layer per-layer step" ;;
        --strategy) choices="engine packed" ;;
        *) [[ $word != -* ]] || choices=$("$program" --help | grep -oE -- '--[a-z][a-z-]+' | sort -u) ;;
        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _kvatlas kvatlas
