package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/kubeverdict/kubeverdict/internal/plain"
)

// Printable escapes the text by which a user could drive a terminal or a CI runner. It keeps tabs and line ends.
func Printable(text string) string {
	return plain.Printable(text)
}

// oneLine is Printable for a name or path, which must not start a line of its own.
func oneLine(text string) string {
	return strings.ReplaceAll(Printable(text), "\n", `\n`)
}

// writeLines writes each text as one line, behind a margin of our own.
func writeLines(w io.Writer, margin string, texts ...string) {
	for _, text := range texts {
		fmt.Fprintln(w, margin+oneLine(text))
	}
}

// indent is Printable for a message, with prefix before each line but the first.
func indent(text, prefix string) string {
	return strings.ReplaceAll(Printable(text), "\n", "\n"+prefix)
}

// after returns a text behind the words that lead to it, and "" if there is no text.
func after(words, text string) string {
	if text == "" {
		return ""
	}
	return words + text
}

// each puts every item in words.
func each[T any](items []T, words func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = words(item)
	}
	return texts
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func shorten(message string) string {
	return shortenTo(message, maxMessage)
}

// shortenTo takes out the middle of a long text, since both of its ends say most.
func shortenTo(text string, most int) string {
	if len(text) <= most {
		return text
	}
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most/2]) + " … " + string(runes[len(runes)-most/2:])
	}
	return text
}
