model=$1
prompt=$(cat)
case $prompt in "Reply with exactly: OK") role=judge-probe ;; *) role=judge ;; esac
echo "$role" >> "$LAB/calls"
[ -f "$LAB/$role.sh" ] && . "$LAB/$role.sh"
case $role$prompt in
  judge-probe*) echo OK ;;
  *GOOD*) printf 'SCORE: 5\nREASON: It follows the skill.\n' ;;
  *) printf 'SCORE: 2\nREASON: It is plain.\n' ;;
esac
