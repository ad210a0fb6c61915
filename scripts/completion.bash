# shellcheck shell=bash
# Bash completion for s3shunt. The flags come from the command's own help.

_s3shunt() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} choices index
    COMPREPLY=()
    for ((index = 2; index < COMP_CWORD; index++)); do
        [[ ${COMP_WORDS[1]} == run && ${COMP_WORDS[index]} == -- ]] || continue
        if declare -F _command_offset >/dev/null; then
            _command_offset $((index + 1))
        elif ((index + 1 == COMP_CWORD)); then
            mapfile -t COMPREPLY < <(compgen -c -- "$word")
        fi
        return
    done
    if ((COMP_CWORD == 1)); then
        choices='run doctor report --help --version'
    elif [[ $before == --mode ]]; then
        choices='auto off require'
    elif [[ $before == --log ]]; then
        choices='off error warning info debug'
    elif [[ $word == -* ]]; then
        choices="--help $("${COMP_WORDS[0]}" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n 's/^  \(--[a-z-]*\).*/\1/p')"
    elif [[ $before == run ]]; then
        mapfile -t COMPREPLY < <(compgen -c -- "$word")
        return
    else
        return
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _s3shunt s3shunt
