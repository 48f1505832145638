package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/accessdiff"
)

// The text and Markdown formats show this much of a change in access. The JSON has it all.
const (
	mostAccessSubjects = 20
	mostAccessLines    = 6
	mostAccessObjects  = 6
)

// accessLines puts an entry in words, with one line for the permissions that share their verbs and their namespace.
func accessLines(entry accessdiff.Entry) []string {
	return slices.Concat(permissionLines("gains", entry.Gained), permissionLines("loses", entry.Lost))
}

func permissionLines(change string, permissions []accessdiff.Permission) (lines []string) {
	var order [][2]string
	objects := map[[2]string][]string{}
	for _, p := range permissions {
		key := [2]string{strings.Join(slices.Sorted(slices.Values(p.Verbs)), ", "), p.Where()}
		if objects[key] == nil {
			order = append(order, key)
		}
		objects[key] = append(objects[key], p.Object())
	}
	for _, key := range order {
		verbs := key[0]
		if verbs != "" {
			verbs += " on "
		}
		lines = append(lines, change+" "+verbs+strings.Join(cutAccess(objects[key], mostAccessObjects, "and %d more"), ", ")+key[1])
	}
	return cutAccess(lines, mostAccessLines, change+" %d more kinds of access")
}

func cutAccess(items []string, most int, rest string) []string {
	if len(items) <= most+1 {
		return items
	}
	return append(items[:most:most], fmt.Sprintf(rest, len(items)-most))
}

// writeAccessText writes who gains and loses what, and a blank line; nothing if nobody does.
func writeAccessText(w io.Writer, entries []accessdiff.Entry) {
	if len(entries) == 0 {
		return
	}
	fmt.Fprintln(w, "access:")
	for _, entry := range entries[:min(len(entries), mostAccessSubjects)] {
		fmt.Fprintf(w, "  %s\n", oneLine(entry.Subject.String()))
		for _, line := range accessLines(entry) {
			fmt.Fprintf(w, "    %s\n", oneLine(line))
		}
	}
	if rest := len(entries) - mostAccessSubjects; rest > 0 {
		fmt.Fprintf(w, "  and %s, which -o json lists\n", count(rest, "more subject"))
	}
	fmt.Fprintln(w)
}

// writeAccessMarkdown writes a table. cell must escape a user's text, and bound its length.
func writeAccessMarkdown(w io.Writer, entries []accessdiff.Entry, cell func(string) string) {
	if len(entries) == 0 {
		return
	}
	fmt.Fprint(w, "\n| Subject | Access |\n|---|---|\n")
	for _, entry := range entries[:min(len(entries), mostAccessSubjects)] {
		fmt.Fprintf(w, "| %s | %s |\n", cell(entry.Subject.String()), cell(strings.Join(accessLines(entry), "; ")))
	}
	if rest := len(entries) - mostAccessSubjects; rest > 0 {
		fmt.Fprintf(w, "\nThe access of %s changes, which `-o json` lists.\n", count(rest, "more subject"))
	}
}
