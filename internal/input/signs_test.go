package input

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kubeverdict/kubeverdict/internal/seeded"
)

// The signs are several expressions only for speed. This is what they say together.
var anySign = regexp.MustCompile(`(?i)\b(?:string_?data|secrets?_?gen\w*)\\?["']?\s*:|(?m:^kind *: *["']?[>|*$#{])|` +
	`\btype["']?\s*:\s*["']?(?:Opaque|[a-z.]*kubernetes\.io/[a-z])|\bpath["']?\s*:\s*["']?/(?:string)?data\b`)

func TestTheSignsOfASecretAreFoundWhereverTheyStand(t *testing.T) {
	gaps := rapid.SampledFrom([]string{"", "", " ", "\n", "\r\n", "x", "_", `"`, `\"`, "'", "é", "\xff"})
	keys := rapid.SampledFrom([]string{"stringData", "STRING_DATA", "secretGenerator", "kind", "Kind", "type", "path"})
	values := rapid.SampledFrom([]string{"", "Opaque", "kubernetes.io/tls", "type.kubernetes.io/a", "/data", "/stringData", ">", "{", "$"})
	entry := rapid.Custom(func(t *rapid.T) string {
		return gaps.Draw(t, "") + keys.Draw(t, "") + gaps.Draw(t, "") + ":" + gaps.Draw(t, "") + values.Draw(t, "")
	})
	seeded.Check(t, func(t *rapid.T) {
		text := []byte(strings.Join(rapid.SliceOfN(entry, 1, 3).Draw(t, "entries"), ""))
		if got := signsOf(text).secretParts; got != anySign.Match(text) {
			t.Fatalf("%q: got %t", text, got)
		}
	})
}
