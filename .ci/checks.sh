# Runs checks side by side, for .ci/run. Set LOGS to a folder and ONLY to the names to run (or to
# nothing, for all), and source this.
#
# A check's output is kept until it ends and is then printed in one piece. A failure stops nothing,
# so one run shows every failure; `conclude` lists them.

rm -rf "$LOGS"
mkdir -p "$LOGS"
: >"$LOGS/results"
began=$(date +%s)
niceness=

# check NAME COMMAND...
check() {
    name=$1
    shift
    case " ${ONLY:-$name} " in *" $name "*) ;; *) return 0 ;; esac
    start=$(date +%s)
    $niceness "$@" >"$LOGS/$name.log" 2>&1 </dev/null && verdict=ok || verdict=FAILED
    now=$(date +%s)
    printf '%-7s %-12s %4d s\n' $verdict "$name" $((now - start)) >>"$LOGS/results"
    flock "$LOGS/results" sh -c 'printf "\n==== %s\n" "$0"; cat "$1"' \
        "$name: $verdict, $((now - began)) s in" "$LOGS/$name.log"
}

# in_spare_time FUNCTION: runs its checks in the background, on what CPU the others leave. So tests
# that watch the clock do not feel the compilers beside them.
in_spare_time() {
    (
        chrt --idle 0 true 2>/dev/null && niceness="chrt --idle 0" || niceness="nice -n 19"
        "$1"
    ) &
    spare=$!
}

# Waits for all, sums up, and exits.
conclude() {
    status=0
    wait "$spare" || status=1
    for name in $(awk '$1 == "FAILED" { print $2 }' "$LOGS/results"); do
        printf '\n==== The end of %s\n' "$LOGS/$name.log"
        tail -n 30 "$LOGS/$name.log"
        status=1
    done
    for name in $ONLY; do
        [ -e "$LOGS/$name.log" ] || { echo "There is no check called $name." && status=1; }
    done
    printf '\n==== %s, after %d s\n' "$([ $status = 0 ] && echo "All passed" || echo FAILED)" \
        $(($(date +%s) - began))
    cat "$LOGS/results"
    exit $status
}
