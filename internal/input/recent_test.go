package input

import (
	"strings"
	"testing"
)

func TestARepeatedDocumentGivesAValueOfItsOwn(t *testing.T) {
	text := []byte("data:\n  list: [1, null, true]\n  padding: " + strings.Repeat("x", largeBytes))
	for range 2 {
		value, _ := Split("file.yaml", text)[0].Value()
		value.(map[string]any)["data"].(map[string]any)["list"].([]any)[0] = "changed"
		holdDirectToTheLongWay(t, "file.yaml", text)
	}
}
