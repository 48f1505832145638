package render

import (
	"encoding/base64"
	"math/rand/v2"
	"text/template"
	"time"

	"github.com/google/uuid"
)

// repeatableFuncs replaces the template functions that read chance or the clock,
// so that a chart renders the same twice, and the same as its --base.
func repeatableFuncs() template.FuncMap {
	const letters, digits = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789"
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	from := func(alphabet string) func(int) string {
		return func(length int) string {
			text := make([]byte, max(length, 0))
			for i := range text {
				text[i] = alphabet[random.IntN(len(alphabet))]
			}
			return string(text)
		}
	}
	return template.FuncMap{
		"randAlphaNum": from(letters + digits),
		"randAlpha":    from(letters),
		"randNumeric":  from(digits),
		"randAscii":    from(letters + digits),
		"randBytes":    func(length int) string { return base64.StdEncoding.EncodeToString([]byte(from(letters)(length))) },
		"randInt":      func(low, high int) int { return low + random.IntN(high-low) },
		"uuidv4":       func() string { return uuid.Must(uuid.NewRandomFromReader(source)).String() },
		"now":          func() time.Time { return time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) },
	}
}
