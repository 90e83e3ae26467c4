; Installs Emberscope for one user. tools/windows/package.py defines VERSION, TREE, FILE_LIST, ICON, PANEL, OUTPUT,
; KIBIBYTES and COMPRESSOR.
Target amd64-unicode
SetCompressor /SOLID ${COMPRESSOR}
RequestExecutionLevel user
ManifestDPIAware true
ManifestSupportedOS Win10
AllowSkipFiles off

!include FileFunc.nsh
!include LogicLib.nsh
!include MUI2.nsh
!include WinVer.nsh
; The macros EachFile and EachFolder, which apply a macro to each name. A folder comes before its parent.
!include "${FILE_LIST}"

!define UNINSTALLER "Uninstall Emberscope.exe"
!define UNINSTALL_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\Emberscope"
; `emberscope --register` writes it.
!define REGISTERED_KEY "Software\Microsoft\Windows\CurrentVersion\App Paths\emberscope.exe"
!define PROMPT_LINK "$SMPROGRAMS\Emberscope Command Prompt.lnk"
!define MANUAL_LINK "$SMPROGRAMS\Emberscope Manual.lnk"
; Windows 10 1903 is the first to give a program the UTF-8 code page.
!define OLDEST_BUILD 18362

; Exit statuses. NSIS has 1 for Cancel and 2 for a file that cannot be written.
!define FAILED 2
!define IS_RUNNING 3
!define BAD_FOLDER 4
!define OLD_WINDOWS 5

Name Emberscope
OutFile "${OUTPUT}"
InstallDir "$LOCALAPPDATA\Programs\Emberscope"
InstallDirRegKey HKCU "${UNINSTALL_KEY}" InstallLocation
BrandingText "Emberscope ${VERSION}"
VIProductVersion "${VERSION}.0"
VIAddVersionKey ProductName Emberscope
VIAddVersionKey ProductVersion "${VERSION}"
VIAddVersionKey FileVersion "${VERSION}"
VIAddVersionKey FileDescription "Emberscope Setup"
VIAddVersionKey LegalCopyright "The Emberscope authors, under the GNU GPL, version 3 or later"

!define MUI_ICON "${ICON}"
!define MUI_UNICON "${ICON}"
!define MUI_WELCOMEFINISHPAGE_BITMAP "${PANEL}"
!define MUI_WELCOMEFINISHPAGE_BITMAP_STRETCH AspectFitHeight
!define MUI_DIRECTORYPAGE_TEXT_TOP "Emberscope is installed for you alone, and needs no administrator. \
    It takes the place of an earlier version, and keeps your settings.$\n$\n\
    It is free software under the GNU General Public License, version 3 or later, and comes with no warranty."
!define MUI_PAGE_CUSTOMFUNCTION_LEAVE CheckFolder
!insertmacro MUI_PAGE_DIRECTORY
!insertmacro MUI_PAGE_INSTFILES
!define MUI_FINISHPAGE_TITLE "Emberscope is installed"
!define MUI_FINISHPAGE_RUN
!define MUI_FINISHPAGE_RUN_FUNCTION Start
!define MUI_FINISHPAGE_TEXT "The Start menu has Emberscope, its manual and a prompt for its command line.$\n$\n\
    Model files open with a double-click, or with $\"Open with$\" where another program has their type."
!define MUI_FINISHPAGE_RUN_TEXT "&Open Emberscope"
!define MUI_FINISHPAGE_NOREBOOTSUPPORT
!insertmacro MUI_PAGE_FINISH
!define MUI_UNCONFIRMPAGE_TEXT_TOP "This removes Emberscope. Your models, settings and unsaved work stay."
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

!macro Refuse status message
    MessageBox MB_OK|MB_ICONSTOP "${message}" /SD IDOK
    SetErrorLevel ${status}
    Abort
!macroend

; A running program cannot be opened for writing. It is never ended from here, as it may hold unsaved work.
!macro AwaitExit program
    ${DoWhile} ${FileExists} "${program}"
        System::Call 'kernel32::CreateFile(t "${program}", i 0x40000000, i 7, p 0, i 3, i 0, p 0) p .r0 ?e'
        Pop $1
        ${If} $0 P<> -1
            System::Call 'kernel32::CloseHandle(p r0)'
            ${Break}
        ${EndIf}
        ${IfThen} $1 <> 32 ${|} ${Break} ${|} ; ERROR_SHARING_VIOLATION
        ${If} ${Cmd} `MessageBox MB_RETRYCANCEL|MB_ICONEXCLAMATION \
                "Emberscope is running. Save your work and close it, then press Retry." /SD IDCANCEL IDCANCEL`
            SetErrorLevel ${IS_RUNNING}
            Abort "Emberscope is running. Nothing has been changed."
        ${EndIf}
    ${Loop}
!macroend

!macro AwaitPrograms folder
    !insertmacro AwaitExit "${folder}\bin\emberscope.exe"
    !insertmacro AwaitExit "${folder}\bin\emberscope-cli.exe"
!macroend

Function .onInit
    ; Wine has the code page whichever version it reports.
    System::Call 'kernel32::GetModuleHandle(t "ntdll") p .r0'
    System::Call 'kernel32::GetProcAddress(p r0, m "wine_get_version") p .r0'
    ${If} $0 P= 0
    ${AndIfNot} ${AtLeastBuild} ${OLDEST_BUILD}
        !insertmacro Refuse ${OLD_WINDOWS} "Emberscope needs Windows 10, version 1903, or later."
    ${EndIf}

    ; NSIS cuts " /D=FOLDER" off $CMDLINE, and takes the default in place of a folder that it cannot use.
    System::Call 'kernel32::GetCommandLine() t .r0'
    StrLen $1 $CMDLINE
    IntOp $1 $1 + 4
    StrCpy $0 $0 "" $1
    ${IfThen} $0 != "" ${|} StrCpy $INSTDIR $0 ${|}
FunctionEnd

!macro NoteIfThere folder name
    ${IfThen} ${FileExists} "$INSTDIR\${folder}${name}" ${|} StrCpy $0 "${folder}${name}" ${|}
!macroend

; We would overwrite another program's file, and later delete it.
Function CheckFolder
    ${IfThen} ${FileExists} "$INSTDIR\${UNINSTALLER}" ${|} Return ${|}
    StrCpy $0 ""
    !insertmacro EachFile NoteIfThere
    ${If} $0 != ""
        !insertmacro Refuse ${BAD_FOLDER} "$INSTDIR already holds $0, which Setup would overwrite. Choose another folder."
    ${EndIf}
    ; The path must be absolute, and the nearest part of it that exists must take a new folder.
    ${GetRoot} $INSTDIR $0
    ${IfThen} $0 != "" ${|} StrCpy $0 $INSTDIR ${|}
    ${DoUntil} $0 == ""
        ${If} ${FileExists} $0
        ${OrIf} ${FileExists} "$0\*.*"
            ${Break}
        ${EndIf}
        ${GetParent} $0 $0
    ${Loop}
    ClearErrors
    ${IfThen} $0 != "" ${|} CreateDirectory "$0\Emberscope Setup.tmp" ${|}
    ${If} ${Errors}
    ${OrIf} $0 == ""
        !insertmacro Refuse ${BAD_FOLDER} "You cannot write to $INSTDIR. Choose a folder of your own."
    ${EndIf}
    RMDir "$0\Emberscope Setup.tmp"
FunctionEnd

; Only that version's uninstaller knows its files.
!macro RemoveVersionIn folder
    ${If} ${FileExists} "${folder}\${UNINSTALLER}"
        DetailPrint "Removing the version in ${folder}"
        ClearErrors
        ExecWait '"${folder}\${UNINSTALLER}" /S /UPGRADE _?=${folder}' $0
        ${If} ${Errors}
        ${OrIf} $0 <> 0
            !insertmacro Refuse ${FAILED} "Some files of the version in ${folder} are in use. Close what uses them, and run Setup again."
        ${EndIf}
        Delete "${folder}\${UNINSTALLER}"
        RMDir "${folder}"
    ${EndIf}
!macroend

!macro Extract folder name
    SetOutPath "$INSTDIR\${folder}"
    File "${TREE}\${folder}${name}"
!macroend

Var Earlier

Section
    ${IfThen} ${Silent} ${|} Call CheckFolder ${|}
    ReadRegStr $Earlier HKCU "${UNINSTALL_KEY}" InstallLocation
    ${IfThen} $Earlier == "" ${|} StrCpy $Earlier $INSTDIR ${|}
    !insertmacro AwaitPrograms $Earlier
    !insertmacro AwaitPrograms $INSTDIR
    !insertmacro RemoveVersionIn $Earlier
    !insertmacro RemoveVersionIn $INSTDIR

    ; The uninstaller comes first, so that an installation that is cut short can be removed or repeated.
    SetOutPath $INSTDIR
    WriteUninstaller "$INSTDIR\${UNINSTALLER}"
    WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayName Emberscope
    WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayVersion "${VERSION}"
    WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayIcon "$INSTDIR\bin\emberscope-cli.exe"
    WriteRegStr HKCU "${UNINSTALL_KEY}" Publisher "The Emberscope authors"
    WriteRegStr HKCU "${UNINSTALL_KEY}" InstallLocation $INSTDIR
    WriteRegStr HKCU "${UNINSTALL_KEY}" UninstallString '"$INSTDIR\${UNINSTALLER}"'
    WriteRegStr HKCU "${UNINSTALL_KEY}" QuietUninstallString '"$INSTDIR\${UNINSTALLER}" /S'
    WriteRegDWORD HKCU "${UNINSTALL_KEY}" EstimatedSize ${KIBIBYTES}
    WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoModify 1
    WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoRepair 1
    !insertmacro EachFile Extract

    ; The shortcuts, and a program that Setup starts, work in this folder.
    SetOutPath $PROFILE
    CreateShortcut "${PROMPT_LINK}" "$INSTDIR\Command Prompt.cmd" "" "$INSTDIR\bin\emberscope-cli.exe"
    CreateShortcut "${MANUAL_LINK}" "$INSTDIR\Manual.html"
    ; Without nsExec's pipe, the program would give its answer in a message box.
    nsExec::ExecToLog '"$INSTDIR\bin\emberscope.exe" --register'
    Pop $0
    ${If} $0 != 0
        !insertmacro Refuse ${FAILED} "Emberscope is in $INSTDIR, but its menu entry and file types could not be added. \
            Start bin\emberscope.exe there, and add them from its Help menu."
    ${EndIf}
    ; A folder that was refused earlier has set another.
    SetErrorLevel 0
SectionEnd

Function Start
    Exec '"$INSTDIR\bin\emberscope.exe"'
FunctionEnd

!macro DeleteFile folder name
    Delete "$INSTDIR\${folder}${name}"
!macroend

!macro DeleteIfEmpty folder
    RMDir "$INSTDIR\${folder}"
!macroend

Section Uninstall
    !insertmacro AwaitPrograms $INSTDIR

    ; An upgrade keeps the file types, and with them the user's choices of default programs.
    ${GetParameters} $0
    ClearErrors
    ${GetOptions} $0 /UPGRADE $0
    ${If} ${Errors}
        ; Another copy may have registered since.
        ReadRegStr $0 HKCU "${REGISTERED_KEY}" ""
        ${If} $0 == "$INSTDIR\bin\emberscope.exe"
            nsExec::ExecToLog '"$0" --unregister'
            Pop $0
        ${EndIf}
    ${EndIf}

    ClearErrors
    !insertmacro EachFile DeleteFile
    ${If} ${Errors}
        !insertmacro Refuse ${FAILED} "Some files in $INSTDIR are in use. Close what uses them, and uninstall again."
    ${EndIf}
    ReadRegStr $0 HKCU "${UNINSTALL_KEY}" InstallLocation
    ${If} $0 == $INSTDIR
        Delete "${PROMPT_LINK}"
        Delete "${MANUAL_LINK}"
        DeleteRegKey HKCU "${UNINSTALL_KEY}"
    ${EndIf}
    Delete "$INSTDIR\${UNINSTALLER}"
    !insertmacro EachFolder DeleteIfEmpty
    RMDir $INSTDIR
SectionEnd
