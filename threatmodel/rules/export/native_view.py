"""Each exported file: whether it is as strict as its source, and what that costs."""

from collections.abc import Iterator

from threatmodel.core.words import counted, listed, share
from threatmodel.render.blocks import Block, Bullets, Callout, Code, Heading, Text
from threatmodel.rules.export.native import ExportedFile, NativeExport


def describe(export: NativeExport) -> list[Block]:
    blocks: list[Block] = [Heading(f"Export to {export.language.title}", 1)]
    for file in export.files:
        whose = f", for {file.scope.layers[-1].label}" * (len(export.files) > 1)
        blocks += [Heading(file.name + whose), *_findings(file)]
        if not export.folder:
            blocks.append(Code(file.text))
    is_in_place = export.language.place_in(export.folder) != export.language.file_name
    if export.language.settings_name and not is_in_place:
        blocks.append(Text("With -o PROJECT/.codex, each file goes where Codex reads it."))
    return blocks


def _findings(file: ExportedFile) -> Iterator[Block]:
    if file.merged:
        less = f", except these allows: {listed(file.taken_out, 20)}" * bool(file.taken_out)
        yield Text(f"The file that was there keeps all it had{less}.")
    if not file.has_rules:
        return
    if file.no_looser:
        yield Callout("Read back, it is no looser than the rules that it was made from.", "good")
    else:
        sure = any(each.certain for each in file.gaps) or (file.price and file.price.loosened)
        verb = "lets" if sure else "may let"
        yield Callout(
            f"Read back, it {verb} through more than the rules that it was made from.", "bad"
        )
        lines = [each.message for each in file.gaps]
        if file.price and file.price.loosened:
            lines.append(
                f"{counted(file.price.loosened, 'recorded call')} would get a milder answer."
            )
        yield Bullets(lines)
    if price := file.price:
        yield Text(
            f"It would ask about {share(price.asks_after, price.calls)} recorded calls, in place "
            f"of {price.asks_before:,}, and deny {price.denies_after:,}, in place of "
            f"{price.denies_before:,}."
        )
    else:
        yield Text("Name some traces to see its price in asks.", "muted")
    if file.unsaid:
        yield from (Heading("What could not be said exactly", 3), Bullets(file.unsaid))
