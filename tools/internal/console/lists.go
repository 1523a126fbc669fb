package console

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/weir/weir/host/status"
)

// Users writes a line for each user.
func Users(w io.Writer, users []status.User) error {
	rows := [][]string{{"USER", "ROLE", "ADDED", "APPLICATIONS", "SERVICES"}}
	for _, u := range users {
		rows = append(rows, []string{u.Name, string(u.Role), when(u.Added), names(u.Apps), names(u.Services)})
	}
	return table(w, rows)
}

// History writes an application's revisions, with a line for each change.
func History(w io.Writer, revisions []status.Revision) error {
	rows := [][]string{{"REVISION", "DEPLOYED", "BY", "CHANGES"}}
	for _, r := range revisions {
		first, rest := "-", r.Changes
		if len(rest) > 0 {
			first = rest[0]
			rest = rest[1:]
		}
		rows = append(rows, []string{fmt.Sprint(r.Number), when(r.Time), who(r.By, r.Time), first})
		for _, change := range rest {
			rows = append(rows, []string{"", "", "", change})
		}
	}
	return table(w, rows)
}

// Versions writes a line for each version of a registered service.
func Versions(w io.Writer, versions []status.ServiceVersion) error {
	rows := [][]string{{"SERVICE", "MODULE", "REGISTERED", "BY", "USED BY"}}
	for _, v := range versions {
		rows = append(rows, []string{fmt.Sprintf("%s@%d", v.Name, v.Version), fmt.Sprintf("%.12s", v.Hash), when(v.Time), who(v.By, v.Time), names(v.Apps)})
	}
	return table(w, rows)
}

func when(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Local().Format(time.DateTime)
}

func who(user string, at time.Time) string {
	if at.IsZero() {
		return "-"
	}
	return cmp.Or(user, "(cluster token)")
}

func names(list []string) string { return cmp.Or(strings.Join(list, ", "), "-") }
