package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/check"
)

// GitHub takes a comment of 65,536 characters. Each part has its share of them, so that a long one cannot crowd out the next.
const (
	summaryRoom  = 4_000
	faultsRoom   = 24_000
	oldRoom      = 5_000
	effectsRoom  = 3_000
	accessRoom   = 8_000
	changesRoom  = 17_000
	maxCellRunes = 500
)

// Markdown writes a pull-request comment or a job summary: the verdict, the faults that are new, and then the change, folded.
func Markdown(w io.Writer, report *check.Report) error {
	out := bufio.NewWriter(w)
	head, rest := onTheChange(report), summary(report)
	if head == nil {
		head, rest = rest[:1], rest[1:]
	}
	fmt.Fprintf(out, "**kubeverdict %s**: %s\n", verdictOf(report), markdownCell(head[0]))
	for _, line := range head[1:] {
		fmt.Fprintf(out, "\n**Mind:** %s\n", markdownCell(line))
	}
	var fresh, old []listed
	for _, entry := range worthListing(report) {
		if entry.Existing {
			old = append(old, entry)
		} else {
			fresh = append(fresh, entry)
		}
	}
	writeFaultTable(out, faultsRoom, fresh)
	writeBullets(out, summaryRoom, rest, "line")
	if len(old) > 0 {
		writeFolded(out, count(len(old), "problem")+" that the base has too", func() { writeFaultTable(out, oldRoom, old) })
	}
	writeBullets(out, effectsRoom, effects(report), "effect")
	var access strings.Builder
	writeAccessMarkdown(&access, accessEntries(report.Access))
	writeWithin(out, accessRoom, slices.Collect(strings.Lines(access.String())), "line")
	writeChangesMarkdown(out, report.Changes)
	return out.Flush()
}

func verdictOf(report *check.Report) string {
	switch {
	case report.Incomplete() != nil:
		return "could not finish"
	case report.Fails():
		return "failed"
	}
	return "passed"
}

// writeWithin writes as many parts as fit, and counts the rest.
func writeWithin(out *bufio.Writer, room int, parts []string, noun string) {
	for i, part := range parts {
		if room -= len(part); room < 0 {
			fmt.Fprintf(out, "\nThere is no room for %s. The text and JSON formats have them.\n", count(len(parts)-i, "more "+noun))
			return
		}
		out.WriteString(part)
	}
}

// writeBullets writes a list, in which a line that is indented belongs to the one before it.
func writeBullets(out *bufio.Writer, room int, lines []string, noun string) {
	if len(lines) > 0 {
		out.WriteString("\n")
	}
	writeWithin(out, room, each(lines, func(line string) string {
		margin := "- "
		if strings.HasPrefix(line, " ") {
			margin = "  - "
		}
		return margin + markdownCell(strings.TrimSpace(line)) + "\n"
	}), noun)
}

func writeFolded(out *bufio.Writer, title string, body func()) {
	fmt.Fprintf(out, "\n<details><summary>%s</summary>\n", markdownCell(title))
	body()
	out.WriteString("\n</details>\n")
}

// writeFaultTable puts the gravest first, so that those which are cut matter least.
func writeFaultTable(out *bufio.Writer, room int, entries []listed) {
	if len(entries) == 0 {
		return
	}
	groups := groupAlike(entries)
	slices.SortStableFunc(groups, func(a, b alike) int { return b.Severity.Compare(a.Severity) })
	rows := make([]string, len(groups))
	for i, group := range groups {
		where := group.Location()
		if len(group.others) > 0 {
			where += " and " + count(len(group.others), "other place")
		}
		rows[i] = fmt.Sprintf("| %s | %s | %s | %s |\n", label(group.Finding), markdownCell(where), markdownCell(group.about), markdownCell(group.Text()))
	}
	out.WriteString("\n| | Where | What | Why |\n|---|---|---|---|\n")
	writeWithin(out, room, rows, "problem")
}

func writeChangesMarkdown(out *bufio.Writer, changes []check.Change) {
	const mostClusters, mostFields = 10, 20
	clusters := byCluster(changes)
	shown := clusters[:min(len(clusters), mostClusters)]
	for _, group := range shown {
		items := make([]string, len(group))
		for i, change := range group {
			items[i] = "- **" + string(change.Change) + "** " + markdownCell(changeLine(change)[2:]) + "\n"
			for _, field := range change.Fields[:min(len(change.Fields), mostFields)] {
				items[i] += "  - " + markdownCell(field.Field+": "+cmp.Or(field.Before, "absent")+" → "+cmp.Or(field.After, "absent")) + "\n"
			}
			if rest := len(change.Fields) - mostFields; rest > 0 {
				items[i] += "  - and " + count(rest, "more field") + "\n"
			}
		}
		writeFolded(out, shortenTo(heading(group, group[0].Cluster), maxExcerpt/2), func() {
			out.WriteString("\n")
			const frame = 500
			writeWithin(out, changesRoom/len(shown)-frame, items, "object")
		})
	}
	if rest := len(clusters) - len(shown); rest > 0 {
		fmt.Fprintf(out, "\nThe change also reaches %s.\n", count(rest, "more cluster"))
	}
}

// markdownCell shortens a text, and writes as entities the characters that could start markup, a link, a mention or a cell.
func markdownCell(text string) string {
	text = Printable(shortenTo(text, maxCellRunes))
	var safe strings.Builder
	for _, r := range strings.NewReplacer("://", ":\u200b//", "@", "@\u200b", "www.", "www\u200b.").Replace(text) {
		switch {
		case r == '\n':
			safe.WriteString("<br>")
		case strings.ContainsRune("\\`*_[]<>&|~$#!", r):
			fmt.Fprintf(&safe, "&#%d;", r)
		default:
			safe.WriteRune(r)
		}
	}
	return safe.String()
}
