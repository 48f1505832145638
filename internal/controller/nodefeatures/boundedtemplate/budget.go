package boundedtemplate

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
)

// budget is what one expansion has spent.
type budget struct {
	steps int
	work  float64
}

func (b *budget) step() (string, error) {
	if b.steps++; b.steps > maxSteps {
		return "", errSteps
	}
	return "", nil
}

func (b *budget) printable(value any) (any, error) {
	return value, b.spendOn(reflect.ValueOf(value))
}

func (b *budget) spendOn(value reflect.Value) error {
	size := sizeOf(value)
	if size > maxValue {
		return errValue
	}
	return b.spend(float64(size))
}

func (b *budget) spend(work float64) error {
	if b.work += work; b.work > maxWork {
		return errWork
	}
	return nil
}

// functions holds NFD's, and those of text/template's own that make text.
var functions = sync.OnceValue(func() template.FuncMap {
	all := sprig.TxtFuncMap()
	for _, readsHost := range []string{"env", "expandenv", "getHostByName"} {
		delete(all, readsHost)
	}
	maps.Copy(all, template.FuncMap{
		"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln,
		"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
	})
	return all
})

// functionsIn returns the functions that a template may call, each charging the budget.
func (b *budget) functionsIn(text string) template.FuncMap {
	metered := template.FuncMap{}
	for name, function := range functions() {
		if strings.Contains(text, name) {
			metered[name] = b.metered(name, reflect.ValueOf(function))
		}
	}
	return metered
}

// metered panics at a limit, which text/template turns into the error of the call.
func (b *budget) metered(name string, function reflect.Value) any {
	return reflect.MakeFunc(function.Type(), func(args []reflect.Value) []reflect.Value {
		if err := b.spendOnCall(name, args); err != nil {
			panic(err)
		}
		call := function.Call
		if function.Type().IsVariadic() {
			call = function.CallSlice
		}
		results := call(args)
		if err := b.spendOn(results[0]); err != nil {
			panic(err)
		}
		return results
	}).Interface()
}

var (
	// counting functions make as much as a number asks for.
	counting = strings.Fields("repeat until untilStep seq indent nindent randAlpha randAlphaNum randAscii randNumeric randBytes")
	// multiplying functions may repeat one argument for each part of another.
	multiplying = regexp.MustCompile(`^(replace|wrapWith|join|(must)?[wW]ithout|(must)?[rR]egex[A-Z].*)$`)
	// slow functions derive keys, which is work that their arguments do not show.
	slow   = regexp.MustCompile(`^(bcrypt|htpasswd|derivePassword|gen[A-Z].*)$`)
	number = regexp.MustCompile(`\d+`)
)

// spendOnCall charges, before a call, the most that it can make or do.
func (b *budget) spendOnCall(name string, args []reflect.Value) error {
	var total, largest float64
	for _, arg := range args {
		size := float64(sizeOf(arg))
		total, largest = total+size, max(largest, size)
	}
	switch {
	case total > maxValue:
		return errValue
	case slices.Contains(counting, name):
		return b.spend(total * (1 + magnitude(args...)))
	case multiplying.MatchString(name):
		return b.spend(largest * (1 + total - largest))
	case name == "uniq" || name == "mustUniq":
		return b.spend(total * total / wordSize)
	case name == "printf":
		return b.spend(printfWork(args[0].String(), args[1]))
	case slow.MatchString(name):
		return b.spend(maxWork / 4)
	}
	return b.spend(total)
}

// printfWork allows for each verb to print every argument, with each of its parts padded.
func printfWork(format string, args reflect.Value) float64 {
	width := 0.0
	for _, digits := range number.FindAllString(format, -1) {
		written, _ := strconv.ParseFloat(digits, 64) // too many digits give infinity
		width = max(width, min(written, 1e7))        // fmt refuses a wider one
	}
	if strings.Contains(format, "*") {
		width = max(width, magnitude(args))
	}
	parts := float64(sizeOf(args)) / wordSize
	return float64(len(format)) + float64(strings.Count(format, "%"))*parts*(wordSize+width)
}

// magnitude adds up the integers among some arguments.
func magnitude(args ...reflect.Value) (sum float64) {
	for _, arg := range args {
		switch {
		case arg.Kind() == reflect.Interface:
			sum += magnitude(arg.Elem())
		case arg.Kind() == reflect.Slice:
			for _, item := range arg.Seq2() {
				sum += magnitude(item)
			}
		case arg.CanInt():
			sum += math.Abs(float64(arg.Int()))
		case arg.CanUint():
			sum += float64(arg.Uint())
		}
	}
	return sum
}

const (
	wordSize = 8
	// maxDepth also ends the walk of a value that holds itself.
	maxDepth = 32
)

// sizeOf is about the length of a value when printed: what it holds twice counts twice. It stops counting past maxValue.
func sizeOf(value reflect.Value) int {
	size := 0
	var add func(value reflect.Value, depth int) bool
	add = func(value reflect.Value, depth int) bool {
		if value.Kind() == reflect.Interface {
			value = value.Elem()
		}
		size += wordSize
		switch kind := value.Kind(); {
		case depth > maxDepth:
			size += maxValue
		case kind == reflect.String:
			size += value.Len()
		case kind == reflect.Struct:
			for i := range value.NumField() {
				add(value.Field(i), depth+1)
			}
		case kind == reflect.Pointer && depth == 0:
			add(value.Elem(), depth+1)
		case kind == reflect.Slice || kind == reflect.Map:
			for key, item := range value.Seq2() {
				if kind == reflect.Map && !add(key, depth+1) || !add(item, depth+1) {
					break
				}
			}
		}
		return size <= maxValue
	}
	add(value, 0)
	return size
}
