package report

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Printable escapes the characters by which a user's text could drive a terminal. It keeps tabs and line ends.
func Printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if r == '\n' || r == '\t' || !unicode.IsControl(r) && !unicode.Is(unicode.Bidi_Control, r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return safe.String()
}

// oneLine is Printable for a name or path, which must not start a line of its own.
func oneLine(text string) string {
	return strings.ReplaceAll(Printable(text), "\n", `\n`)
}

// indent is Printable for a message, with prefix before each line but the first.
func indent(text, prefix string) string {
	return strings.ReplaceAll(Printable(text), "\n", "\n"+prefix)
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
