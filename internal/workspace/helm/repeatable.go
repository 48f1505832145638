package helm

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
	"github.com/google/uuid"
	"sigs.k8s.io/yaml"
)

// renderTime is what a template takes for the present.
var renderTime = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
)

// chance is a stream of random numbers that is the same in every run.
type chance struct {
	source *rand.ChaCha8
	*rand.Rand
}

// RepeatableFuncs replaces the template functions that read chance, the clock or the order of a map,
// so that a chart renders the same bytes twice, and the same as its base.
func RepeatableFuncs() template.FuncMap {
	source := rand.NewChaCha8([32]byte{})
	c := chance{source: source, Rand: rand.New(source)}
	functions := template.FuncMap{
		"randAlphaNum": c.textOf(letters + digits),
		"randAlpha":    c.textOf(letters),
		"randNumeric":  c.textOf(digits),
		"randAscii":    c.textOf(letters + digits),
		"randBytes":    func(length int) string { return base64.StdEncoding.EncodeToString(c.bytes(length)) },
		"randInt":      func(low, high int) int { return low + c.IntN(high-low) },
		"uuidv4":       func() string { return uuid.Must(uuid.NewRandomFromReader(source)).String() },
		"shuffle":      c.shuffle,
		"bcrypt":       c.bcrypt,
		"htpasswd":     c.htpasswd,
		"encryptAES":   c.encryptAES,
		"keys":         sortedKeys,
		"values":       sortedValues,
	}
	maps.Copy(functions, c.certificateFuncs())
	maps.Copy(functions, clockFuncs())
	return functions
}

// ToYAML is the function toYaml of the deployers' own templates. Unlike that of a chart, it fails with an error.
func ToYAML(value any) (string, error) {
	text, err := yaml.Marshal(value)
	return strings.TrimSuffix(string(text), "\n"), err
}

func (c chance) textOf(alphabet string) func(int) string {
	return func(length int) string {
		text := make([]byte, max(length, 0))
		for i := range text {
			text[i] = alphabet[c.IntN(len(alphabet))]
		}
		return string(text)
	}
}

func (c chance) bytes(length int) []byte {
	data := make([]byte, length)
	_, _ = c.source.Read(data) // it never fails
	return data
}

func (c chance) shuffle(text string) string {
	runes := []rune(text)
	c.Shuffle(len(runes), func(i, j int) { runes[i], runes[j] = runes[j], runes[i] })
	return string(runes)
}

// bcrypt returns text in the form of a hash. The library draws its own salt, and no server checks a password.
func (c chance) bcrypt(string) string {
	return "$2a$10$" + c.textOf(letters+digits)(53)
}

func (c chance) htpasswd(user, password string) string {
	if strings.Contains(user, ":") {
		return fmt.Sprintf("invalid username: %s", user)
	}
	return user + ":" + c.bcrypt(password)
}

// encryptAES writes what decryptAES reads: the initialisation vector, and then padded blocks in CBC mode.
func (c chance) encryptAES(password, plain string) string {
	if plain == "" {
		return ""
	}
	var key [32]byte
	copy(key[:], password)
	block, _ := aes.NewCipher(key[:]) // the key has a valid size
	padding := aes.BlockSize - len(plain)%aes.BlockSize
	data := slices.Concat(c.bytes(aes.BlockSize), []byte(plain), bytes.Repeat([]byte{byte(padding)}, padding))
	cipher.NewCBCEncrypter(block, data[:aes.BlockSize]).CryptBlocks(data[aes.BlockSize:], data[aes.BlockSize:])
	return base64.StdEncoding.EncodeToString(data)
}

func sortedKeys(dictionaries ...map[string]any) []string {
	keys := []string{}
	for _, dictionary := range dictionaries {
		keys = append(keys, slices.Sorted(maps.Keys(dictionary))...)
	}
	return keys
}

func sortedValues(dictionary map[string]any) []any {
	values := []any{}
	for _, key := range sortedKeys(dictionary) {
		values = append(values, dictionary[key])
	}
	return values
}

// clockFuncs stops the clock. The functions that take a date read it too, when they are given something else.
func clockFuncs() template.FuncMap {
	original := sprig.GenericFuncMap()
	inZone := original["dateInZone"].(func(string, any, string) string)
	round := original["durationRound"].(func(any) string)
	dateInZone := func(layout string, date any, zone string) string { return inZone(layout, asTime(date), zone) }
	return template.FuncMap{
		"now":            func() time.Time { return renderTime },
		"ago":            func(date any) string { return renderTime.Sub(asTime(date)).Round(time.Second).String() },
		"date":           func(layout string, date any) string { return dateInZone(layout, date, "UTC") },
		"dateInZone":     dateInZone,
		"date_in_zone":   dateInZone,
		"htmlDate":       func(date any) string { return dateInZone(time.DateOnly, date, "UTC") },
		"htmlDateInZone": func(date any, zone string) string { return dateInZone(time.DateOnly, date, zone) },
		"durationRound": func(duration any) string {
			if date, ok := duration.(time.Time); ok {
				duration = int64(renderTime.Sub(date))
			}
			return round(duration)
		},
	}
}

func asTime(date any) time.Time {
	switch date := date.(type) {
	case time.Time:
		return date
	case *time.Time:
		return *date
	case int64:
		return time.Unix(date, 0)
	case int:
		return time.Unix(int64(date), 0)
	}
	return renderTime
}
